apt_install ncbi-blast+ fastani mash
pip_peer ani pyorthoani==0.7.0 pyskani
