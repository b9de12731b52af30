inspect_sources = files('interface.c', 'launches.c', 'records.c', 'scanner.c', 'scans.c', 'subjects.c')
