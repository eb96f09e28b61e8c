"""From what a user asked to a study's trials. Every mistake is found here, before any training."""
