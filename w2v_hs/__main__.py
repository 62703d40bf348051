from w2v_hs.cli import main

main()
