"""What is learned from histories: one file per score."""
