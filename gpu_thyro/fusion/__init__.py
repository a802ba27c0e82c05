"""One risk for each nodule from whichever modalities it has, and what each of them is worth."""
