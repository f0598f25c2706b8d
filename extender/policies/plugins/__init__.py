"""The optional policies: those of scheduler-plugins, under the same names and with the same inputs."""
