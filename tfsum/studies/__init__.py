"""Many training runs: planning them, and running each as a command of its own."""
