apt_install poretools poretools-data seqkit
pip_peer nanoplot NanoPlot
