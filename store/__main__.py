from store.cli._main import main

main()
