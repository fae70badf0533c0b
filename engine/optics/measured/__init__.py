"""The measured data of LUT, DAVIS and dichroic surfaces, which the user's Geant4 supplies."""
