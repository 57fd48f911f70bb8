apt_install openjdk-17-jre-headless bcftools tabix plink2 gemma
pip_peer hail hail==0.2.139

# Debian 12's plink2 has no --clump. Debian 13's has, and runs here; it is unpacked, not installed.
if [[ ! -x $GENOMILL_PEERS/plink2-newer/bin/plink2-newer ]]; then
    (
        cd "$(mktemp -d)" && mkdir -p lists/partial cache
        # shellcheck disable=SC2016 # apt fills in the address of this machine's mirror
        mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm')
        echo "deb ${mirror%%$'\n'*} trixie main" >list
        own=(-qq -o "Dir::Etc::SourceList=$PWD/list" -o Dir::Etc::SourceParts=-
            -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o APT::Sandbox::User=root)
        apt-get "${own[@]}" update
        apt-get "${own[@]}" download plink2
        dpkg-deb -x plink2_*.deb .
        install -D usr/lib/plink2/plink2-sse2 "$GENOMILL_PEERS/plink2-newer/bin/plink2-newer"
        rm -r "$PWD"
    )
fi
