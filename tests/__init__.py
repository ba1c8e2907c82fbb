"""A package, so that it comes before the `tests` that rouge-metric installs."""
