apt_install kmc simka r-base-core time
pip_peer scikit-bio scikit-bio
