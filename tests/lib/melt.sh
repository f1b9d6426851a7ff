# shellcheck shell=bash
# The start of an input for LAMMPS.

# print_melt CELLS: a Lennard-Jones melt of so many lattice cells each way, with 4 atoms in each cell.
print_melt() {
    printf '%s\n' 'lattice fcc 0.8442' "region box block 0 $1 0 $1 0 $1" 'create_box 1 box' 'create_atoms 1 box' \
        'mass 1 1.0' 'velocity all create 3.0 87287' 'pair_style lj/cut 2.5' 'pair_coeff 1 1 1.0 1.0 2.5'
}
