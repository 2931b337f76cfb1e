from ktflow.cli.entry import main

main()
