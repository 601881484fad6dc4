#!/bin/sh
# The bundle's bin/tolsweep and bin/mpirun. It tells Open MPI where the bundle lies, and then starts
# the program of its own name.
self=$(readlink -f "$0")
root=${self%/bin/*}
name=${self##*/}

export OPAL_PREFIX="$root"
export OPAL_SYSCONFDIR="$root/etc"
export OPAL_PKGDATADIR="$root/share/openmpi"
export OMPI_MCA_mca_base_component_path="$root/lib/openmpi"
export PMIX_MCA_mca_base_component_path="$root/lib/pmix"
export PMIX_PKGLIBDIR="$root/lib/pmix"
export PMIX_PKGDATADIR="$root/share/pmix"
export PMIX_SYSCONFDIR="$root/etc"
export HWLOC_PLUGINS_PATH=

if [ "$name" = mpirun ]; then
    # Otherwise it would put the bundle on every child's LD_LIBRARY_PATH.
    set -- --noprefix "$@"
fi
exec "$root/libexec/$name" "$@"
