from nonlin.cli.main import main

main()
