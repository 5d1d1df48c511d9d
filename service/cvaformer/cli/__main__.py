from cvaformer.cli import main

main()
