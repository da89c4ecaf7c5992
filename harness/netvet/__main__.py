from netvet.cli.main import main

main()
