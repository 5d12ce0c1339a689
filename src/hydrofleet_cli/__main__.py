from hydrofleet_cli.main import main

main()
