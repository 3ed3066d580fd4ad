"""The Unity build of TankTwinStickShooter, with the spaces of the built-in `tanks`."""
