"""Changes to a geometry's optical properties, surfaces, sensors and GDML constants."""
