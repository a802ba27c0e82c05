"""The product's verbs, a file for each, and the steps that they share."""
