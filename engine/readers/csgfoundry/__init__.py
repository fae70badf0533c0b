"""The reader of the CSGFoundry directories that Opticks writes."""
