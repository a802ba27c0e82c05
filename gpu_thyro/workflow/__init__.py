"""The product's verbs: check, extract, run, predict, demo and doctor."""
