from timbrel.cli.app import main

main()
