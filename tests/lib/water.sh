# shellcheck shell=bash
# An input for GROMACS.

# make_water STEPS: writes topol.tpr, a small box of water.
make_water() {
    gmx -quiet solvate -cs spc216 -box 2.4 -o water.gro
    printf '%s\n' '#include "oplsaa.ff/forcefield.itp"' '#include "oplsaa.ff/spce.itp"' '[ system ]' water \
        '[ molecules ]' "SOL $(grep -c OW water.gro)" >water.top
    printf '%s\n' "nsteps = $1" 'dt = 0.002' 'coulombtype = reaction-field' 'rcoulomb = 0.8' 'rvdw = 0.8' \
        'nstenergy = 100' 'nstxout-compressed = 100' 'gen-vel = yes' 'gen-seed = 1' >water.mdp
    gmx -quiet grompp -f water.mdp -c water.gro -p water.top -maxwarn 2
} >/dev/null 2>&1
