from store.front.cli._main import main

main()
