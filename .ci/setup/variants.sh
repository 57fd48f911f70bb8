apt_install openjdk-17-jre-headless bcftools tabix
pip_peer hail hail==0.2.139
