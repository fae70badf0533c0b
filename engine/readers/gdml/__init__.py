"""The GDML reader. Where Geant4's reader and the GDML schema differ, it follows Geant4."""
