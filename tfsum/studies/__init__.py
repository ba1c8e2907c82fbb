"""Plans a study's training runs, and runs each as a command of its own."""
