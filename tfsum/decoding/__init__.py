"""From a trained model to summaries."""
