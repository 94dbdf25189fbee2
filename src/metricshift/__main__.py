from metricshift.cli import main

main()
