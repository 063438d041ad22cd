placement: {controlPlane: Allow}
