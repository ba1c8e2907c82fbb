"""The BART family: BART and DistilBART."""
