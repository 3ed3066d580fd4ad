from sparring.cli.main import main

main()
