"""From raw spectra to normalised spectra, peaks and features, on either device.

Both devices work in float32 with the same operations in the same order, so they agree to the bit.
Sums that span a spectrum or a cube are float64.
"""
