"""Reading imzML. Written here because pyimzML is slow to index, and misreads zlib arrays."""
