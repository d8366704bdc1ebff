from paramspace.cli import main

main()
