from ktflow.cli.app import main

main()
