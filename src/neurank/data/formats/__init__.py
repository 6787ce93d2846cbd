"""The files that several sources share: qrels, runs, and folders of splits."""
