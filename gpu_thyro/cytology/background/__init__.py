"""ImageJ's Subtract Background, to the bit, giving the corrected green plane.

scikit-image's and cuCIM's rolling ball is an erosion where ImageJ's is an opening, and differs by
about 12 grey levels. Both devices here repeat ImageJ's float32 operations in its order.
"""
