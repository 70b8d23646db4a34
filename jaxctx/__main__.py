from jaxctx.cli.app import main

main()
