"""One file per paradigm. A task makes labelled trials and knows nothing of models."""
