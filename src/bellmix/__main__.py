from bellmix.cli import main

main()
