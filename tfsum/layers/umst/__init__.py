"""The layers of UMST's multiscale encoder."""
