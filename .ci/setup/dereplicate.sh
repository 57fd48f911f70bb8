apt_install mash jellyfish
pip_peer quast quast==5.2.0 'setuptools<80'
