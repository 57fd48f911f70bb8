from genomill.cli import main

main()
