from showtell.cli.app import main

main()
