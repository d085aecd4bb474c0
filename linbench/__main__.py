from linbench.cli import main

main()
