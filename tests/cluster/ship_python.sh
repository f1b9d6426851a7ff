# shellcheck shell=bash disable=SC2016 # for the ranks' shells
# --ship of Python and of scripts, to nodes that have only busybox and no FUSE.
# shellcheck source=tests/lib/melt.sh
source "$SOURCE/tests/lib/melt.sh"

strip_nodes() {
    local node
    for node; do lab bare "$node"; done
}

# make_venv: sets SITE to the directory of its packages, and puts it first in PATH.
make_venv() {
    on head /usr/bin/python3 -m venv --without-pip --system-site-packages "$HOME/env"
    SITE=$(echo "$HOME"/env/lib/python3*/site-packages)
    PATH=$HOME/env/bin:$PATH
}

test_mpi4py_and_numpy() { # each=system,venv,conda,shim limit=180
    use_mpi ompi4
    PATH=/usr/bin:$PATH
    case $1 in
    venv) make_venv ;;
    conda)
        [[ -d $MPI_ROOT/python ]] || skip "Python is not installed in $MPI_ROOT; run 'make setup-all'"
        PATH=$MPI_ROOT/python/bin:$PATH
        ;;
    shim)
        printf '#!/bin/bash\nexec /usr/bin/python3 "$@"\n' | install -D /dev/stdin "$HOME/shims/python3"
        PATH=$HOME/shims:$PATH
        ;;
    esac
    strip_nodes n1 n2
    echo 'ANSWER = 21' >helper.py
    cat >run.py <<'END'
import subprocess, sys, numpy, helper
from mpi4py import MPI
total = MPI.COMM_WORLD.allreduce(int(numpy.dot([helper.ANSWER], [1])))
child = [subprocess.check_output([p, "-c", "import numpy; print(numpy.int64(7))"], text=True) for p in (sys.executable, "python3")]
print(total, *map(str.strip, child), sys.prefix.rpartition("/root")[2])
END
    run mpilite --timeout 150 --ship -host n1,n2 python3 run.py
    expect_success
    local prefix
    prefix=$(python3 -c 'import sys; print(sys.prefix)')
    expect_stdout "42 7 7 $prefix" "42 7 7 $prefix"
    not matches 'mpilite-*'
    expect_clean
}

test_only_what_may_be_imported_is_sent() { # nodes=1 limit=120
    make_venv
    mkdir -p "$SITE"/{used/tests,used-1.dist-info,required-2.dist-info} "$HOME/project/edited"
    printf '%s\n' 'import eager' 'def later():' '    import optional' 'if __name__ == "__main__":' '    import torch' >"$SITE/used/__init__.py"
    printf '%s\n' 'Requires-Dist: Required (>=1)' 'Requires-Dist: torch ; extra == "gpu"' >"$SITE/used-1.dist-info/METADATA"
    echo 'import torch' >"$SITE/used/tests/__init__.py"
    echo 'other_name/x.py,,' >"$SITE/required-2.dist-info/RECORD"
    touch "$SITE"/{eager,optional,other_name,computed,lazy}.py "$HOME/project/edited/__init__.py"
    echo "$HOME/project" >"$SITE/project.pth"
    printf '%s\n' '"""' 'import torch' '"""' 'import importlib.util, used, edited' 'def f():' '    import lazy' \
        'names = "eager optional other_name computed lazy torch".split()' 'print(*filter(importlib.util.find_spec, names))' >run.py
    strip_nodes n1
    run mpilite --ship -host n1 python3 run.py
    expect_success
    expect_stdout 'eager other_name lazy'
    run mpilite --ship --ship-also computed --ship-also "$SITE/optional.py" -host n1 python3 "$PWD/run.py"
    expect_success
    expect_stdout 'eager optional other_name computed lazy'
    run mpilite --ship -host n1 python3 -c '__import__("comp" + "uted")'
    expect_status 1
    expect_match "$ERR" '^mpilite: rank 0 on n1 exited with status 1; .*--ship-also, or use --share$'
}

test_modules_are_not_compiled_again() { # nodes=1 limit=120
    strip_nodes n1
    run mpilite --ship -host n1 /usr/bin/python3 -v -c 'import json, numpy'
    expect_status 0
    expect_match "$ERR" 'code object from .*/root/.*numpy/__pycache__/__init__'
    expect_no_match "$ERR" 'stale|code object from .*\.py$'
}

test_pythonpath_names_the_copy() { # nodes=1 limit=120
    mkdir "$HOME/lib"
    echo 'print("found")' >"$HOME/lib/far.py"
    strip_nodes n1
    PYTHONPATH=$HOME/lib run mpilite --ship -host n1 /usr/bin/python3 -m far
    expect_success
    expect_stdout found
}

test_futures_find_the_script() { # nodes=3 limit=180
    use_mpi ompi4
    strip_nodes n1 n2 n3
    cat >pool.py <<'END'
from mpi4py.futures import MPIPoolExecutor
def square(x):
    return x * x
if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        print(sum(pool.map(square, range(100))))
END
    run mpilite --timeout 150 --ship -host n1,n2,n3 -np 1 /usr/bin/python3 pool.py
    expect_success
    expect_stdout 328350
    expect_clean
}

test_interpreter_of_a_script() { # nodes=1 limit=120
    printf '#!/bin/bash -e\nwords=(a "$1"); echo "${words[1]} $0"; ./inner\n' | install /dev/stdin direct
    printf '#!/bin/bash\necho "inner ${BASH_VERSINFO[0]}"\n' | install /dev/stdin inner
    printf '#!/usr/bin/env python3\nimport json; print(json.dumps([1]))\n' | install /dev/stdin by_env
    printf '#!/usr/bin/perl\nuse Data::Dumper;\n' | install /dev/stdin other
    strip_nodes n1
    run mpilite --ship -host n1 ./direct 'b c'
    expect_success
    expect_stdout 'b c ./direct' "inner ${BASH_VERSINFO[0]}"
    PATH=/usr/bin:$PATH run mpilite --ship -host n1 ./by_env
    expect_success
    expect_stdout '[1]'
    run mpilite --ship -host n1 ./other
    expect_status 2
    expect_match "$ERR" '^mpilite: rank 0 on n1 .*use --share$'
}

test_bash_wrapper_around_lammps() { # limit=180
    use_mpi ompi4
    printf '%s\n' "$(print_melt 5)" 'fix 1 all nve' 'run 50' 'print "energy $(pe)"' >input
    printf '#!/bin/bash\nflags=(-log none)\nexec lmp "${flags[@]}" -in "$1"\n' | install /dev/stdin wrapper
    run mpilite --timeout 60 -host n1,n2 ./wrapper input
    local energy
    energy=$(grep '^energy' "$OUT")
    strip_nodes n1 n2
    run mpilite --timeout 150 --ship --stage input -host n1,n2 ./wrapper input
    expect_success
    expect_match "$OUT" "^$energy\$" 'on 2 procs'
    run mpilite --timeout 150 --ship --stage input -host n1,n2 env X=1 lmp -log none -in input
    expect_success
    expect_match "$OUT" "^$energy\$"
}

# Each way runs a script that imports a module of its own, which imports one of the venv's.
test_ways_to_start_a_script() { # nodes=1 limit=240
    local way
    on head /usr/bin/python3 -m venv --without-pip .venv
    echo 'print("found")' >"$(echo .venv/lib/python3*/site-packages)/deep.py"
    mkdir -p sub src app
    echo 'import deep' | tee helper.py sub/near.py src/far.py >app/inner.py
    printf '#!/usr/bin/env python3\nimport helper\n' | install /dev/stdin run.py
    printf '#!/usr/bin/env python3\nimport near\n' | install /dev/stdin sub/run.py
    echo 'import inner' >app/__main__.py
    echo 'import sys; sys.path.insert(0, "src"); import far' >inserts.py
    ln -s sub/run.py link.py
    printf '#!/bin/sh\nexec python3 "$@"\n' | install /dev/stdin passes
    printf '#!/bin/sh\npython3 - <<END\nimport helper\nEND\n' | install /dev/stdin holds
    printf '#!/bin/sh\n.venv/bin/python run.py\n' | install /dev/stdin names
    printf '#!/bin/bash\nsource .venv/bin/activate\npython3 run.py\n' | install /dev/stdin activates
    strip_nodes n1
    for way in ./names '--stage . ./names' ./activates 'env X=1 .venv/bin/python run.py' '' ./run.py sub/run.py \
        '--stage run.py python3 run.py' 'python3 app' 'python3 link.py' '--stage src python3 inserts.py' \
        'PYTHONPATH=src python3 -m far' './passes run.py' ./holds; do
        if [[ ! $way ]]; then PATH=$PWD/.venv/bin:$PATH && continue; fi
        # shellcheck disable=SC2086 # a list of words
        run mpilite --ship -host n1 $way
        expect_success
        expect_stdout found
    done
}

test_node_with_packages_of_its_own() { # nodes=1 limit=120
    run mpilite --ship -host n1 PYTHONPATH="$PWD" OUT="$PWD" /usr/bin/python3 -c \
        'import os; print(__import__("num" + "py").int64(3), os.environ["OUT"])'
    expect_success
    expect_stdout "3 $PWD"
}
