"""From raw text to TFRecords: readers, the featurizer and the record format."""
