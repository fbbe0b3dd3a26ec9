"""What all charts share: panels, scales, style and formatting."""
