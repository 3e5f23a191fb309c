"""Tables of time and numeric channels, such as a robot's kinematics."""
