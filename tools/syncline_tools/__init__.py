"""The command line, the Qeasy importer and the sandbox. None of this is part of a layer."""
