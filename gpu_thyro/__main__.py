from gpu_thyro.cli import main

main()
