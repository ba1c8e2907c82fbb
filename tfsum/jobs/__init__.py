"""The work behind `tfsum.api` and the commands of the same names. Each job takes a command line."""
