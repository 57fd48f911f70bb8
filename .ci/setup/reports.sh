apt_install chromium fonts-dejavu-core
