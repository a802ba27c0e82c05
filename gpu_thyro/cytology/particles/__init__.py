"""ImageJ's Analyze Particles.

Each device gives whole-number tallies per particle, and one piece of array code turns them into
measurements. scikit-image's perimeter and hull differ enough to move 7% of nuclei to another gate.
"""
